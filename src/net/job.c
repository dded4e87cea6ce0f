#include "net/loop.h"

#include "base/courtesy.h"

static void run(uv_work_t *work)
{
    struct job *job = work->data;
    courtesy_adopt();
    job->run(job);
}

static void finish(uv_work_t *work, G_GNUC_UNUSED int status)
{
    struct job *job = work->data;
    g_free(work);
    job->finish(job);
}

void worker_offload(struct worker *worker, struct job *job)
{
    uv_work_t *work = g_new(uv_work_t, 1);
    work->data = job;
    REQUIRE(uv_queue_work(&worker->loop, work, run, finish) == 0);
}
