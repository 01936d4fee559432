(function_definition) @function
(class_definition) @type
(module (expression_statement (assignment left: (identifier) @defines)))
[(comment) (decorator)] @preface

(call function: [(identifier) @calls (attribute attribute: (identifier) @calls)])

(import_statement name: [(dotted_name) @imports (aliased_import name: (_) @imports)])
(import_from_statement module_name: (_) @imports)
(import_from_statement name: [(dotted_name) @references (aliased_import name: (_) @references)])

(argument_list (identifier) @mentions)
(class_definition
  superclasses: (argument_list [(identifier) @references (attribute attribute: (_) @references)]))
(decorator [(identifier) @references (attribute attribute: (_) @references)])
(type [(identifier) @references (attribute attribute: (_) @references)])
(type (binary_operator (identifier) @references))
(generic_type (identifier) @references)
(except_clause [(identifier) @references (as_pattern . (identifier) @references)])

; Whatever a module imports, others can import from it.
(import_from_statement name: (aliased_import name: (_) @name alias: (_) @exported))
