"""Takes members' names out of the free text that a release keeps."""

import re
from collections.abc import Iterable

from accounts.models import Member, Role
from annotation.importing.pseudonyms import came_from_release, pseudonym

# Latin letters only: in Chinese and other unspaced scripts, a name has letters on both sides.
_LETTER = "[0-9A-Za-zÀ-ɏ]"
_NO_NAME = re.compile(r"(admin|annotator|curator|rater)?[\d _-]*", re.IGNORECASE)


class NameRemover:
    """Replaces a name in any letter case, and a capitalised part of it, with the member's pseudonym."""

    def __init__(self, members: Iterable[Member]) -> None:
        whole: dict[str, str] = {}
        parts: dict[str, str] = {}
        for member in members:
            if member.kind == Member.Kind.MODEL or member.role == Role.EVALUATOR or came_from_release(member):
                continue
            for name in (member.name, member.user.username):
                # 'He' and 'An' are names, but 'he' and 'an' are words.
                if len(name) > 2 and not _NO_NAME.fullmatch(name):
                    whole[name] = pseudonym(member)
                if member.kind == Member.Kind.PERSON:
                    for part in re.findall(r"[^\W\d_]{2,}", name.partition("@")[0]):
                        if not _NO_NAME.fullmatch(part):
                            parts[part.capitalize()] = pseudonym(member)
        names = [*sorted(whole, key=len, reverse=True), *parts]
        self._pseudonyms = [*map(whole.__getitem__, names[: len(whole)]), *parts.values()]
        groups = (
            f"((?{'i' if index < len(whole) else ''}:{re.escape(name)}))" for index, name in enumerate(names)
        )
        self._pattern = re.compile(f"(?<!{_LETTER})(?:{'|'.join(groups) or '(?!)'})(?!{_LETTER})")
        self._done = {"": ""}

    def __call__(self, text: str) -> str:
        if text not in self._done:
            self._done[text] = self._pattern.sub(
                lambda name: self._pseudonyms[(name.lastindex or 1) - 1], text
            )
        return self._done[text]
