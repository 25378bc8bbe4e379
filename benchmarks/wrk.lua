-- Used for every server. Arguments: a file of NUL-terminated requests, text that a valid response contains, text that
-- it must not contain (or ""), and requests per second (0: unlimited).
local ffi = require("ffi")
ffi.cdef("typedef struct { long seconds; long micros; } timeval; int gettimeofday(timeval *, void *);")

local threads, requests, request_count = {}, {}, 0
local expected_text, forbidden_text
success_count, error_count = 0, 0

local function get_milliseconds()
  local now = ffi.new("timeval")
  ffi.C.gettimeofday(now, nil)
  return tonumber(now.seconds) * 1000 + tonumber(now.micros) % 2 ^ 32 / 1000
end

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  for text in io.open(arguments[1], "rb"):read("*a"):gmatch("(%Z+)%z") do
    table.insert(requests, text)
  end
  expected_text, forbidden_text = arguments[2], arguments[3]
  local rate, next_send_at = tonumber(arguments[4]), nil
  if rate > 0 then
    function delay()
      local now = get_milliseconds()
      next_send_at = (next_send_at or now) + 1000 / rate
      return math.max(0, math.floor(next_send_at - now))
    end
  end
end

function request()
  request_count = request_count + 1
  local text = requests[request_count % #requests + 1]
  if text:find("##########", 1, true) then
    text = text:gsub("##########", string.format("%010d", request_count))
  end
  return text
end

function response(status, _, body)
  if status >= 200 and status < 300 and body:find(expected_text, 1, true)
      and (forbidden_text == "" or not body:find(forbidden_text, 1, true)) then
    success_count = success_count + 1
  else
    error_count = error_count + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local socket_error_count = errors.connect + errors.read + errors.write + errors.timeout
  print(threads[1]:get("success_count"), threads[1]:get("error_count") + socket_error_count, summary.duration, latency:percentile(50),
    latency:percentile(99))
end
