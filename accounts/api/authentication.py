"""API tokens, sent as `Authorization: Bearer ...`."""

from rest_framework import exceptions
from rest_framework.authentication import TokenAuthentication

from accounts.models import Token, User
from accounts.secrets import digest, in_force

# Built once, since every request of a script starts here.
_USABLE = in_force(Token.objects.select_related("member__user", "member__project")).filter(
    suspended_at=None, member__active=True, member__user__is_active=True
)


class BearerToken(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        try:
            token = _USABLE.get(digest=digest(key))
        except Token.DoesNotExist:
            raise exceptions.AuthenticationFailed(
                "This token is unknown, revoked, suspended or expired."
            ) from None
        return token.member.user, token
