remit_add_module(
  SOURCES constraint.c denial.c entry.c exception.c guarded.c host.c kind_env.c kind_exec.c
    kind_net.c kind_path.c kind_tool.c path.c request.c request_grant.c review.c review_mistakes.c
    rules.c scope.c
  HEADERS constraint.h denial.h entry.h exception.h guarded.h host.h kind.h path.h request.h
    review.h rules.h scope.h
  PRIVATE_HEADERS request_fields.h
  USES base)
