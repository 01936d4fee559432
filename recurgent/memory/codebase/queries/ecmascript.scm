; What JavaScript and TypeScript share.
[(function_declaration) (generator_function_declaration) (method_definition)] @function
(variable_declarator name: (identifier) value: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) value: [(arrow_function) (function_expression)]) @function
(assignment_expression
  left: [(identifier) (member_expression)]
  right: [(arrow_function) (function_expression)]) @function
; An exported function that `memo` or `debounce` wraps.
(export_statement (lexical_declaration (variable_declarator
  name: (identifier)
  value: (call_expression arguments: (arguments . [(arrow_function) (function_expression)]))) @function))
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

(import_specifier name: (identifier) @name alias: (_) @alias (#not-eq? @name "default"))
(export_specifier name: (identifier) @name alias: (identifier) @exported)
(import_statement (import_clause (identifier) @alias) source: (_) @module)
(import_statement
  (import_clause (named_imports (import_specifier name: _ @_name alias: (_) @alias)))
  source: (_) @module
  (#eq? @_name "default"))
(export_statement
  (export_clause (export_specifier name: _ @_name alias: (_) @exported))
  source: (_) @module
  (#eq? @_name "default"))
(export_statement "default" [
  (identifier) @default
  (_ name: (_) @default)
  (call_expression arguments: (arguments . (identifier) @default))])

; The same in CommonJS, and with `await import(...)`.
(variable_declarator
  name: (object_pattern (pair_pattern key: (_) @name value: (identifier) @alias))
  value: [(call_expression function: (_) @_loader) (await_expression (_ function: (_) @_loader))]
  (#any-of? @_loader "require" "import"))
(variable_declarator
  name: (identifier) @alias
  value: (member_expression object: (call_expression function: (_) @_loader) property: (_) @name)
  (#eq? @_loader "require"))
(variable_declarator
  name: (identifier) @alias
  value: (call_expression function: (_) @_loader arguments: (arguments . (string) @module))
  (#eq? @_loader "require"))
(assignment_expression
  left: (_) @_target
  right: [(identifier) @default (_ name: (_) @default)]
  (#eq? @_target "module.exports"))
