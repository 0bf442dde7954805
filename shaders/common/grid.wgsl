// A dispatch is laid out in two dimensions, since one holds only 65,535 workgroups. The last line
// may have workgroups to spare, so every kernel tests its number against its work.

fn group_number(id: vec3u, grid: vec3u) -> u32 {
    return id.y * grid.x + id.x;
}
