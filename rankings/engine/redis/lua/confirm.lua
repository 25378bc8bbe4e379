-- Records that the board was compared with SQL, in seconds by Redis's clock. O(1).
-- KEYS: the board state.
-- ARGV: none.
-- Returns: nil.
if redis.call('HEXISTS', KEYS[1], 'token') == 1 then
  redis.call('HSET', KEYS[1], 'checked_at', redis.call('TIME')[1])
end
