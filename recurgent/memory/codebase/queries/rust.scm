[(function_item) (function_signature_item) (macro_definition)] @function
[(struct_item) (enum_item) (union_item) (trait_item) (type_item) (mod_item body: (_))] @type
(impl_item) @extension
(const_item name: (_) @defines)
(static_item name: (_) @defines)
[(line_comment) (block_comment) (attribute_item)] @preface

(call_expression function: [
  (identifier) @calls
  (field_expression field: (_) @calls)
  (scoped_identifier name: (_) @calls)])
(generic_function function: [
  (identifier) @calls
  (field_expression field: (_) @calls)
  (scoped_identifier name: (_) @calls)])
(macro_invocation macro: [(identifier) @calls (scoped_identifier name: (_) @calls)])

(use_declaration argument: [
  (identifier) @imports
  (scoped_identifier) @imports
  (scoped_use_list path: (_) @imports)
  (use_as_clause path: (_) @imports)
  (use_wildcard (_) @imports)])
(extern_crate_declaration name: (_) @imports)
(mod_item name: (_) @imports !body)

(type_identifier) @references
(use_list (identifier) @references)
(scoped_identifier path: (identifier) @references)
(arguments (identifier) @references)

(use_as_clause
  path: [(identifier) @name @references (scoped_identifier name: (_) @name @references)]
  alias: (_) @exported)
