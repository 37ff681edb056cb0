"""The shortcut audit: can this benchmark be gamed? Nothing here needs Django."""
