#include "webgui/dialects/dialects.h"

const struct route *const dialect_tables[] = {
    openai_routes,    tabby_routes, llama_routes,  ollama_routes, refact_routes, responses_routes,
    anthropic_routes, mcp_routes,   rerank_routes, sweep_routes,  NULL,
};
