(jsx_opening_element name: (identifier) @references)
(jsx_self_closing_element name: (identifier) @references)
