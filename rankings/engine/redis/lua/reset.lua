-- Sets a board's journal position and starts a new epoch, which invalidates all its loaded rankings. O(1).
-- KEYS: the board state.
-- ARGV: the expected current token, or ''; then the new epoch, number, token and revision.
-- Returns: 1, or 0 with nothing changed if the current token differs.
if (redis.call('HGET', KEYS[1], 'token') or '') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'epoch', ARGV[2], 'number', ARGV[3], 'token', ARGV[4],
  'revision', ARGV[5], 'checked_at', '0')
return 1
