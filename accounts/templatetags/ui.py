"""Tags and filters that every template has."""

from functools import lru_cache
from typing import Any

from django import template
from django.forms.utils import flatatt
from django.template import Context, RequestContext
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from accounts import errors
from accounts.expired_login import get_user_key

register = template.Library()
register.filter("count", errors.count)

_markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


@register.simple_tag(takes_context=True)
def to(context: RequestContext, name: str, *args: object) -> str:
    """The address of one of the current project's pages."""
    return reverse(name, args=[vars(context.request)["actor"].project.slug, *args])


@register.simple_tag(takes_context=True)
def nav(context: RequestContext, name: str, text: str) -> SafeString:
    """A link to a project's page, marked as current anywhere under its address."""
    current = context.request.path.startswith(to(context, name))
    marker = mark_safe(' aria-current="page"') if current else ""
    return format_html('<a href="{}"{}>{}</a>', to(context, name), marker, text)


@register.simple_tag(takes_context=True)
def form_attributes(context: Context) -> str:
    """Return the root element's attributes that forms.js and drafts.js read."""
    request = context.get("request")
    if request is None or not hasattr(request, "user"):
        return ""
    attributes = {"data-user-key": get_user_key(request)}
    if request.method == "POST":
        attributes["data-submitted-key"] = vars(request).get("submission_key", "")
    return flatatt(attributes)


@register.filter
@lru_cache(maxsize=256)
def markdown(text: str) -> SafeString:
    """Raw HTML stays text, and nothing is loaded from another host."""
    return SafeString(_markdown.render(text))


@register.filter
def get(mapping: dict[Any, Any] | None, key: object) -> Any:
    return mapping.get(key) if mapping else None


@register.filter
def is_web_address(text: str) -> bool:
    """Only these become links: a `javascript:` address stays text."""
    return text.lower().startswith(("https://", "http://"))


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """Unlike `.items`, it cannot be shadowed by a key named 'items'."""
    return list(mapping.items())


@register.filter
def words(identifier: str) -> str:
    return identifier.replace("_", " ")


@register.filter
def figure(value: float | str | None, digits: int = 3) -> str:
    # A template passes an empty string for what it cannot find.
    return "n/a" if value is None or isinstance(value, str) else f"{value:z.{digits}f}".replace("-", "−")


@register.filter
def duration(seconds: float | None) -> str:
    minutes, rest = divmod(round(seconds or 0), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
