# Token ranks, Unicode classes and prices, which Node makes from pinned npm packages at build time.
execute_process(COMMAND bash -ec "source scripts/setup.sh; need_node_modules"
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS package-lock.json)
find_program(NODE node REQUIRED)
set(LLM_DATA ${PROJECT_BINARY_DIR}/llm_data)
file(GLOB LLM_GENERATORS CONFIGURE_DEPENDS scripts/generate/*.mjs)

function(llm_generate script output)
  add_custom_command(OUTPUT ${LLM_DATA}/${output}
    COMMAND ${NODE} ${PROJECT_SOURCE_DIR}/scripts/generate/${script}.mjs ${LLM_DATA}/${output}
    DEPENDS ${LLM_GENERATORS}
      ${PROJECT_SOURCE_DIR}/node_modules/gpt-tokenizer/package.json
      ${PROJECT_SOURCE_DIR}/node_modules/@pydantic/genai-prices/package.json
    VERBATIM)
endfunction()

# Gives a unit test the answers of a reference implementation, in the file that VECTORS names.
function(llm_test_vectors test script)
  if(NOT TARGET ${test})
    return()
  endif()
  llm_generate(${script} ${script}.json)
  add_custom_target(${script} DEPENDS ${LLM_DATA}/${script}.json)
  add_dependencies(${test} ${script})
  target_compile_definitions(${test} PRIVATE VECTORS="${LLM_DATA}/${script}.json")
endfunction()

llm_generate(token-ranks o200k_base.ranks)
llm_generate(token-ranks cl100k_base.ranks)
llm_generate(character-classes character.classes)
set_source_files_properties(src/llm/tokenizer_tables.c PROPERTIES
  COMPILE_DEFINITIONS LLM_DATA_DIRECTORY="${LLM_DATA}"
  OBJECT_DEPENDS
    "${LLM_DATA}/o200k_base.ranks;${LLM_DATA}/cl100k_base.ranks;${LLM_DATA}/character.classes")
llm_test_vectors(llm_tokenizer_test token-vectors)

llm_generate(catalog catalog_tables.c)
target_sources(stint_core PRIVATE ${LLM_DATA}/catalog_tables.c)
llm_test_vectors(llm_catalog_test price-vectors)
