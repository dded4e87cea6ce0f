#include "decide/closure.h"

static void on_closing_back(void *context)
{
    struct closure *closure = context;
    closure->problem = closure->errand->problem;
    closure->closing.repeated = closure->errand->repeated;
    closure->closing.late = closure->errand->late;
    g_clear_pointer(&closure->errand, errand_drop);
    closure->on_closed(closure->context);
}

bool closure_start(struct closure *closure, const struct asker *asker,
                   const struct question *question)
{
    struct closing *closing = &closure->closing;
    closing->releases = !question;
    closing->project = asker->principal.project.name;
    if (question) {
        closing->usage = question->usage;
        closing->model = question->model;
        closing->status = question->status;
    }
    struct clerk *clerk = meter_clerk(asker->meter);
    if (clerk) {
        closure->errand = clerk_close(clerk, closing,
                                      (struct addressee){asker->worker, on_closing_back, closure});
        return false;
    }
    struct call call = {.arena = asker->arena, .worker = asker->worker, .policy = asker->policy};
    closure->problem.status = holds_close(asker->meter, &call, closing, &closure->problem);
    return true;
}
