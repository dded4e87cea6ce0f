# The OpenAPI document, joined from its parts and compiled into the binary.
file(GLOB OPENAPI_PARTS CONFIGURE_DEPENDS src/control/openapi/*.yaml)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/openapi_document.c
  COMMAND ${NODE} ${PROJECT_SOURCE_DIR}/scripts/openapi/embed.mjs
    ${PROJECT_BINARY_DIR}/openapi_document.c ${PROJECT_VERSION}
  DEPENDS ${OPENAPI_PARTS} scripts/openapi/embed.mjs scripts/openapi/document.mjs
  VERBATIM)
target_sources(stint_core PRIVATE ${PROJECT_BINARY_DIR}/openapi_document.c)
