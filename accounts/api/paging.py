"""Lists come a page at a time, as {count, next, previous, results}."""

from rest_framework.pagination import PageNumberPagination


class Paging(PageNumberPagination):
    page_size = 30
    page_size_query_param = "page_size"
    max_page_size = 500
