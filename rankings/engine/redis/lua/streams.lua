-- Stores one process's count of an address's open streams. O(processes).
-- KEYS: a hash from each process to its count and expiry.
-- ARGV: the process; its count; seconds until expiry.
-- Returns: the sum of the unexpired counts.
local now, total = tonumber(redis.call('TIME')[1]), 0
redis.call('HSET', KEYS[1], ARGV[1], cjson.encode({tonumber(ARGV[2]), now + ARGV[3]}))
redis.call('EXPIRE', KEYS[1], ARGV[3])
local fields = redis.call('HGETALL', KEYS[1])
for n = 1, #fields, 2 do
  local count, expires_at = unpack(cjson.decode(fields[n + 1]))
  if count > 0 and expires_at > now then total = total + count else redis.call('HDEL', KEYS[1], fields[n]) end
end
return total
