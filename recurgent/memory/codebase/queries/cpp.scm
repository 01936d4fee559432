(field_declaration
  declarator: [
    (function_declarator declarator: (_) @name)
    (_ (function_declarator declarator: (_) @name))]
  !default_value) @extension
(field_declaration
  declarator: [
    (function_declarator declarator: (_) @name)
    (_ (function_declarator declarator: (_) @name))]
  default_value: (_)) @function
(class_specifier name: (_) @ignore !body)
; With a macro before its name, as in `class EXPORT Parcel {`, a class is parsed as a function.
(function_definition
  type: [(class_specifier) (struct_specifier)]
  declarator: (identifier) @name) @type
; Within a function, `Lock guard(mutex);` makes a variable.
(compound_statement (declaration declarator: (function_declarator declarator: (_) @ignore)))
"template" @preface

(call_expression function: [
  (template_function name: (_) @calls)
  (field_expression field: (template_method name: (_) @calls))
  (qualified_identifier name: [
    (identifier) @calls
    (template_function name: (_) @calls)
    (qualified_identifier name: [(identifier) @calls (qualified_identifier name: (_) @calls)])])])
(new_expression type: [(type_identifier) @calls (_ name: (type_identifier) @calls)])

(alias_declaration name: (_) @defines)
(alias_declaration
  name: (_) @alias
  type: (type_descriptor type: [(type_identifier) @name (qualified_identifier name: (type_identifier) @name)]))
