[(constructor_declaration) (compact_constructor_declaration)] @function
[(enum_declaration) (record_declaration) (annotation_type_declaration)] @type
(field_declaration (modifiers "static") declarator: (_ name: (_) @defines))
(enum_constant name: (_) @defines)
[(line_comment) (block_comment)] @preface

(object_creation_expression type: [(type_identifier) @calls (generic_type (type_identifier) @calls)])
(method_reference (identifier) @calls .)

(import_declaration [(identifier) (scoped_identifier)] @imports)

(type_identifier) @references
