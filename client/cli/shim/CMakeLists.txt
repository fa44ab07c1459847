remit_add_module(
  USES sandbox/inner
  PROGRAM remit_shim remit-shim main.c HELPER)
