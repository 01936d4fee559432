; What JavaScript and TypeScript share.
[(function_declaration) (generator_function_declaration) (method_definition)] @function
(variable_declarator name: (identifier) value: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) value: [(arrow_function) (function_expression)]) @function
(assignment_expression
  left: [(identifier) (member_expression)]
  right: [(arrow_function) (function_expression)]) @function
(class_declaration) @type
(variable_declarator name: (identifier) value: (class)) @type
(program (lexical_declaration (variable_declarator name: (identifier) @defines)))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @defines)))
[(comment) (decorator)] @preface

(call_expression function: [(identifier) @calls (member_expression property: (_) @calls)])
(new_expression constructor: [(identifier) @calls (member_expression property: (_) @calls)])

(import_statement source: (_) @imports)
(export_statement source: (_) @imports)
(call_expression function: (import) arguments: (arguments . (string) @imports))
(call_expression
  function: (identifier) @_callee
  arguments: (arguments . (string) @imports)
  (#eq? @_callee "require"))

(import_specifier name: (identifier) @references)
(arguments (identifier) @references)
