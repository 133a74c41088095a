"""The tables of members."""

from sqlalchemy import JSON, BigInteger, Table, Text

from reelrank.db.tables import key, metadata, required

sign_in_links = Table("sign_in_links", metadata, *key(digest=Text), *required(user_id=Text, expires_ms=BigInteger))
upload_results = Table("upload_results", metadata, *key(user_id=Text), *required(time_ms=BigInteger, result=JSON))
