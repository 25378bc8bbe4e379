-- Moves one batch from the end of the sorted set into the score table. O(batch size + log N).
-- KEYS: the board state, then the ranking's five keys.
-- ARGV: the number of members to retain; key width; batch size.
-- Returns: the number of members moved.
local ranking = open_ranking(2, call('HGET', KEYS[1], 'epoch'))
local keep, key_width = tonumber(ARGV[1]), tonumber(ARGV[2])
if not ranking or ranking.size <= keep then return 0 end
local size = math.max(keep, ranking.size - tonumber(ARGV[3]))
local members = call('ZRANGE', ranking.order, size - 1, -1)
local entrants, counts = {}, {}
for n = 2, #members do
  entrants[n - 1] = decode_entrant(members[n], key_width)
  add_count(counts, members[n], 1)
end
call('ZREMRANGEBYRANK', ranking.order, size, -1)
call('HDEL', ranking.entrants, unpack(entrants))
write_counts(ranking.tail, counts)
if ranking.expires ~= '0' then call('EXPIREAT', ranking.tail, ranking.expires) end
call('HSET', ranking.marker, 'size', size, 'cut', members[1]:sub(1, key_width))
return #entrants
