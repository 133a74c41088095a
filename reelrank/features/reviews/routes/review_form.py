"""The form for a review: reading it, filling it in, and saying in its own words what is wrong with it."""

from collections.abc import Mapping

from reelrank.domain.errors import InvalidValue
from reelrank.domain.movies import MAX_URL_LENGTH
from reelrank.features.reviews.authoring import Authored, Submission
from reelrank.features.reviews.rules import MAX_PHOTOS, MAX_STARS, NewReview, checked
from reelrank.webapp.api.bodies import converted

_TRAIT = "characteristic-"
_TEXTS = {"summary": "The headline", "body": "Your review", "name": "The name to show"}
_ADVICE = {
    "rating": f"Choose from 1 to {MAX_STARS} stars.",
    "characteristics": f"Give each of the movie's qualities 1 to {MAX_STARS}, or leave it at No opinion.",
    "photos": (
        f"Each link to a photo must begin with http or https, as in https://example.com/photo.jpg. Give up to "
        f"{MAX_PHOTOS}, with spaces between them, and none of over {MAX_URL_LENGTH:,} characters."
    ),
}


def read_form(form: Mapping[str, str], movie_id: str) -> Submission:
    fields = {name: form.get(name, "") for name in ("rating", *_TEXTS)} | {
        "product_id": movie_id,
        "recommend": "recommend" in form,
        "photos": form.get("photos", "").split(),
        "characteristics": {
            key.removeprefix(_TRAIT): form[key] for key in form if key.startswith(_TRAIT) and form[key]
        },
    }
    review = checked(converted(fields, NewReview, strict=False))
    return Submission(review, form.get("version", ""), str(review.rating) != form.get("shown_rating"))


def filled_form(own: Authored | None, rated: int | None) -> dict[str, str]:
    """With their review, or else with the stars of their rating."""
    stars = str(own.latest.rating if own else rated or "")
    return {"rating": stars, "shown_rating": stars} | ({"version": own.version} | _written(own.latest) if own else {})


def _written(review: NewReview) -> dict[str, str]:
    return {
        "summary": review.summary or "",
        "body": review.body,
        "name": review.name,
        "photos": " ".join(url.replace(" ", "%20") for url in review.photos or ()),
        **({"recommend": "on"} if review.recommend else {}),
        **{f"{_TRAIT}{key}": str(value) for key, value in (review.characteristics or {}).items()},
    }


def in_plain_words(error: InvalidValue) -> str:
    field = error.field.partition("[")[0]
    return _ADVICE.get(field) or f"{_TEXTS.get(field, 'The form')} {error.problem}."
