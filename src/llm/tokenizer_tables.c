#include "llm/tokenizer_tables.h"

#define EMBED(symbol, file)                                 \
    __asm__(".pushsection .rodata\n"                        \
            ".balign 64\n"                                  \
            ".globl " #symbol "\n" #symbol ":\n"            \
            ".incbin \"" LLM_DATA_DIRECTORY "/" file "\"\n" \
            ".popsection")

EMBED(o200k_ranks, "o200k_base.ranks");
EMBED(cl100k_ranks, "cl100k_base.ranks");
EMBED(character_classes, "character.classes");
