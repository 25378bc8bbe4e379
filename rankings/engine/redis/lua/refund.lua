-- Subtracts one request from a counter, unless its window has expired. O(1).
-- KEYS: the counter.
-- ARGV: none.
-- Returns: nil.
if (tonumber(redis.call('GET', KEYS[1])) or 0) > 0 then redis.call('DECR', KEYS[1]) end
