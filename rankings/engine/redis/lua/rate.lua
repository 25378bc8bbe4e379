-- Counts requests in a 60-second window that starts at the caller's first request. O(1).
-- KEYS: the counter.
-- ARGV: the limit; the number of requests.
-- Returns: 0 within the limit, or else the seconds to wait.
local count = redis.call('INCRBY', KEYS[1], ARGV[2])
if count == tonumber(ARGV[2]) then redis.call('EXPIRE', KEYS[1], 60) end
if count <= tonumber(ARGV[1]) then return 0 end
return math.max(1, redis.call('TTL', KEYS[1]))
