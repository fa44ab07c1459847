remit_add_module(
  SOURCES argument.c constraint.c denial.c entry.c exception.c guarded.c host.c http.c
    kind_credential.c kind_env.c kind_exec.c kind_http.c kind_net.c kind_path.c kind_tool.c path.c
    request.c request_grant.c review.c review_mistakes.c rules.c rules_remaining.c scope.c
    url_path.c
  HEADERS argument.h constraint.h denial.h entry.h exception.h guarded.h host.h http.h kind.h path.h
    request.h review.h rules.h scope.h url_path.h
  PRIVATE_HEADERS request_fields.h
  USES base)
