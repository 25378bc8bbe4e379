-- SET with an expiry. It is a script so that the allow-oom flag lets it run on a full Redis. O(1).
-- KEYS: the key.
-- ARGV: the value; seconds until expiry.
-- Returns: nil.
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])
