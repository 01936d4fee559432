(public_field_definition value: [(arrow_function) (function_expression)]) @function
[(function_signature) (abstract_method_signature)] @function
[
  (abstract_class_declaration)
  (interface_declaration)
  (type_alias_declaration)
  (enum_declaration)
  (internal_module)
] @type

(type_identifier) @references
(extends_clause value: (identifier) @references)
