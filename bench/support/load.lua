-- wrk's script: sends the request in a file with each key in turn, and prints the result as JSON.
local ffi = require("ffi")
ffi.cdef([[
  struct timespec { long seconds; long nanoseconds; };
  int clock_gettime(int clock, struct timespec *time);
]])
local CLOCK_MONOTONIC_COARSE = 6
local time = ffi.new("struct timespec")

local function now_ms()
  ffi.C.clock_gettime(CLOCK_MONOTONIC_COARSE, time)
  return tonumber(time.seconds) * 1e3 + tonumber(time.nanoseconds) / 1e6
end

local before, after, deadline_ms
local keys, turn = {}, 0

function init(args)
  local request_file, keys_file, sending_ms, pause_ms = args[1], args[2], args[3], tonumber(args[4])
  before, after = assert(io.open(request_file)):read("*a"):match("^(.-){key}(.*)$")
  for key in io.lines(keys_file) do
    keys[#keys + 1] = key
  end
  if pause_ms > 0 then
    -- Uneven pauses keep the connections from falling into step.
    delay = function()
      return math.random(pause_ms / 2, pause_ms * 3 / 2)
    end
  end
  deadline_ms = now_ms() + sending_ms
end

-- Sending ends before wrk does, so no call is in flight when it stops and its count is exact.
function request()
  if now_ms() > deadline_ms then
    return ""
  end
  turn = turn % #keys + 1
  return before .. keys[turn] .. after
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"answers":%d,"errors":%d,"p50":%d,"p99":%d}', summary.requests,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50), latency:percentile(99)))
end
