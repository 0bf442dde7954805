// Matrix units that multiply squares of 16 f16, and sum in f32.

const SIDE = 16u;

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;
