"""The tables of members."""

from sqlalchemy import BigInteger, Table, Text

from reelrank.db.tables import key, metadata, required

sign_in_links = Table("sign_in_links", metadata, *key(digest=Text), *required(user_id=Text, expires_ms=BigInteger))
