# From the bottom up: a folder uses only those before it.
foreach(folder console store oidc issue domain api transport webhook daemon remitdb)
  add_subdirectory(${folder})
endforeach()
