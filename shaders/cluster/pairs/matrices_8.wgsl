// Matrix units that multiply squares of 8 f16, and sum in f32.

const SIDE = 8u;

alias Left = coop_mat8x8<f16, A>;
alias Right = coop_mat8x8<f16, B>;
alias Sums = coop_mat8x8<f32, C>;
