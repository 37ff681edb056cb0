"""What an admin chooses when publishing."""

from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, StringConstraints, ValidationError

from annotation.formats.content import ANY_TEXT
from benchmark.format import Splits

Prose = Annotated[str, StringConstraints(pattern=ANY_TEXT, max_length=20_000, strip_whitespace=True)]

# Croissant requires these fields of the release record.
CROISSANT_FIELDS = ("licence", "url", "creator")


def validate_url(url: str) -> str:
    """Return `url` as typed if it is empty or an absolute HTTP(S) URL."""
    message = "must be an http or https URL, such as https://example.org/dataset"
    if not url:
        return url
    if len(url.split()) > 1 or not url.lower().startswith(("http://", "https://")):
        raise ValueError(message)
    try:
        HttpUrl(url)
    except ValidationError:
        raise ValueError(message) from None
    return url


class Options(Splits):
    """What is not given is as in the latest version, except for the notes and the full texts."""

    notes: Prose = ""
    licence: Prose = Field(default="", description="An SPDX id such as CC-BY-4.0, an address or a sentence.")
    url: Annotated[Prose, AfterValidator(validate_url)] = Field(
        default="", description="The dataset's home page. Croissant requires it."
    )
    creator: Prose = Field(
        default="", description="The person or organisation that made the dataset. Croissant requires it."
    )
    citation: Prose = ""
    full_texts: bool = Field(default=False, description="Include the text of the papers' PDFs.")

    def splits(self) -> Splits:
        return Splits(seed=self.seed, dev_percent=self.dev_percent, hidden=self.hidden)
