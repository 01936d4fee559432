[(constructor_declaration) (local_function_statement) (delegate_declaration)] @function
(property_declaration name: (_) @defines)
(enum_member_declaration name: (_) @defines)
(field_declaration (variable_declaration (variable_declarator name: (_) @defines)))
; A namespace would only lengthen every symbol of its file.
(namespace_declaration name: (_) @ignore)
(file_scoped_namespace_declaration name: (_) @ignore)
[(comment) (documentation_comment)] @preface

(invocation_expression function: [
  (identifier) @calls
  (generic_name (identifier) @calls)
  (member_access_expression name: (generic_name (identifier) @calls))])
(object_creation_expression type: [
  (identifier) @calls
  (generic_name (identifier) @calls)
  (qualified_name name: (identifier) @calls)])

(using_directive [(identifier) (qualified_name)] @imports .)
(using_directive
  name: (_) @alias
  [(identifier) @name (qualified_name name: [(identifier) @name (generic_name (identifier) @name)])])

(parameter type: (identifier) @references)
(method_declaration returns: (identifier) @references)
(type_argument_list (identifier) @references)
(member_access_expression expression: (identifier) @mentions)
(argument (identifier) @mentions)
