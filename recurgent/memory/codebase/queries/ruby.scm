(comment) @preface
(class name: (scope_resolution) @name) @type
(module name: (scope_resolution) @name) @type
(assignment left: (constant) @defines @ignore)
(call
  method: (identifier) @_macro
  arguments: (argument_list (simple_symbol) @defines)
  (#match? @_macro "^(attr_(reader|writer|accessor)|define_method)$"))

(call method: (identifier) @calls)
(call
  method: (identifier) @_loader
  arguments: (argument_list . (string) @imports)
  (#any-of? @_loader "require" "require_relative" "load"))
(constant) @references
; A symbol names a method in `each(&:fire)`, and often in `before_save :fire`.
(block_argument (simple_symbol) @calls)
(argument_list (simple_symbol) @mentions)

; The grammar takes every bare name for a call, unless it is one of these.
(assignment left: (identifier) @local)
(operator_assignment left: (identifier) @local)
(left_assignment_list (identifier) @local)
(exception_variable (identifier) @local)
(for pattern: (identifier) @local)
(method_parameters [(identifier) @local (_ name: (identifier) @local)])
(block_parameters [(identifier) @local (_ name: (identifier) @local)])
(lambda_parameters [(identifier) @local (_ name: (identifier) @local)])

(alias name: (_) @exported @ignore alias: (_) @name @ignore)
(call
  method: (identifier) @_macro
  arguments: (argument_list . (simple_symbol) @exported . (simple_symbol) @name)
  (#eq? @_macro "alias_method"))
