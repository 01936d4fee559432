[(function_declaration) (method_declaration)] @function
[(type_spec) (type_alias)] @type
(source_file (const_declaration (const_spec (identifier) @defines)))
(source_file (var_declaration (var_spec name: (identifier) @defines)))
(source_file (var_declaration (var_spec_list (var_spec name: (identifier) @defines))))
(comment) @preface

(call_expression function: [(identifier) @calls (selector_expression field: (_) @calls)])

(import_spec path: (_) @imports)

(type_identifier) @references
(argument_list (identifier) @references)
