remit_add_module(
  SOURCES authorize.c enroll.c login.c login_device.c sync.c
  PRIVATE_HEADERS login_device.h
  USES adapters/authorize cli/admin cli/task listener
  LINKS PkgConfig::MICROHTTPD
  PROGRAM remit_remote remit-remote main.c HELPER)
