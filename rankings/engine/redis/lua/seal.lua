-- Writes a staged ranking's marker and state, if the ranking is complete. O(1).
-- KEYS: the staged state, then the staged ranking's five keys.
-- ARGV: number, token, total, size, score table node count, cut, seconds until expiry.
-- Returns: 1, or 0 if members or nodes are missing.
local size = tonumber(ARGV[4])
if redis.call('ZCARD', KEYS[3]) ~= size or redis.call('HLEN', KEYS[4]) ~= size then return 0 end
if redis.call('HLEN', KEYS[6]) ~= tonumber(ARGV[5]) then return 0 end
local expires = redis.call('TIME')[1] + ARGV[7]
redis.call('HSET', KEYS[1], 'epoch', 'staged', 'number', ARGV[1], 'token', ARGV[2])
redis.call('HSET', KEYS[2], 'epoch', 'staged', 'total', ARGV[3], 'size', ARGV[4], 'cut', ARGV[6], 'expires', expires)
for _, key in ipairs(KEYS) do redis.call('EXPIREAT', key, expires) end
return 1
