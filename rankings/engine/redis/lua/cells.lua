-- The score table counts standings by cell: the first 28 bits of the sort key. It is a tree of four levels. A node is
-- 128 counters of four bytes in one hash field, so any change or lookup touches four nodes.

-- Calls visit(field, slot, level) for each node above a key's cell, from the leaf (level 3) to the root.
local function visit_cell_path(key, visit)
  local cell = math.floor(struct.unpack('>I4', key) / 16)
  for level = 3, 0, -1 do
    local slot = cell % 128
    cell = (cell - slot) / 128
    visit(4 * cell + level, slot, level)
  end
end
