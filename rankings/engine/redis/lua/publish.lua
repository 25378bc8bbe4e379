-- Replaces the served ranking with a staged one. O(1).
-- KEYS: the staged state and the staged ranking's five keys, then the board state and the served ranking's five keys.
-- ARGV: the expiry in Unix seconds, or 0 for none; 1 if ties are dense, or 0.
-- Returns: 1, or 0 with nothing changed if the staged ranking is incomplete or not at the board's journal position.
local board_state = call('HMGET', KEYS[7], 'epoch', 'token')
if not board_state[2] or not open_ranking(2, 'staged', ARGV[2] == '1') then return 0 end
if call('HGET', KEYS[1], 'token') ~= board_state[2] then return 0 end
call('HSET', KEYS[2], 'epoch', board_state[1], 'expires', ARGV[1])
-- RENAME would free the old ranking in the foreground.
call('UNLINK', unpack(KEYS, 8, 12))
for n = 2, 6 do
  if call('EXISTS', KEYS[n]) == 1 then
    call('RENAME', KEYS[n], KEYS[n + 6])
    if ARGV[1] == '0' then call('PERSIST', KEYS[n + 6]) else call('EXPIREAT', KEYS[n + 6], ARGV[1]) end
  end
end
return 1
