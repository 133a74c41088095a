"""What the forms that features put on the dashboard share."""

from urllib.parse import urlencode

from flask import redirect, request
from flask.typing import ResponseReturnValue


def back_to_dashboard(anchor: str) -> ResponseReturnValue:
    """As the operator had it: a form's address carries the page's query."""
    query = f"?{urlencode(request.args)}" if request.args else ""
    return redirect(f"{request.script_root}/dashboard{query}#{anchor}", 303)  # not `url_for`: a site may have none
