"""Text in and out: decoding it, escaping it, and fitting it into a page. Nothing here knows the product."""
