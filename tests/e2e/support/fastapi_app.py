"""The application of middleware.test.ts, on FastAPI."""
import os
from decimal import Decimal

from fastapi import FastAPI, Request
from stint_client import Stint, StintMiddleware

stint = Stint(os.environ["STINT_URL"], os.environ["STINT_TOKEN"], float(os.environ["TIMEOUT"]))
app = FastAPI()
app.add_middleware(
    StintMiddleware,
    stint=stint,
    ask=lambda scope: None if scope["path"] == "/plain" else {"route": scope["path"][1:]},
    when_away=os.environ["WHEN_AWAY"],
)


@app.get("/report")
def report(request: Request):
    request.state.stint.used.update(cost=3, usage={"images": 2})
    return request.state.stint.verdict and request.state.stint.verdict.body["tenant"]


@app.get("/api")
def fail():
    raise RuntimeError("on purpose")


@app.get("/plain")
def plain():
    checked = stint.check(tenant="acme", cost=2)
    stint.release(stint.hold(tenant="acme").hold)
    stint.record([{"call": checked.body["call"], "usage": {"usd": Decimal("0.5")}}])
    return checked.headers["x-quota-remaining"]
