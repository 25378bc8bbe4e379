-- Acquires, renews or releases a job's lease. O(1).
-- KEYS: the lease.
-- ARGV: the owner's token; the duration in seconds, or 0 to release it.
-- Returns: 1, or 0 if another token owns the lease.
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
if ARGV[2] == '0' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2]) end
return 1
