; The grammar tags a function's declarator alone, which may lie within those of pointers.
(function_definition declarator: [
  (function_declarator declarator: (_) @name)
  (_ (function_declarator declarator: (_) @name))
  (_ (_ (function_declarator declarator: (_) @name)))]) @function
(declaration declarator: [
  (function_declarator declarator: (_) @name)
  (_ (function_declarator declarator: (_) @name))]) @extension
(preproc_function_def) @function
(union_specifier name: (_) body: (_)) @type
(enum_specifier name: (_) @ignore !body)
(preproc_def name: (_) @defines)
(enumerator name: (_) @defines)
(comment) @preface

(call_expression function: [(identifier) @calls (field_expression field: (field_identifier) @calls)])

(preproc_include path: (_) @imports)

(type_identifier) @references
(argument_list (identifier) @mentions)
(initializer_pair value: (identifier) @mentions)
