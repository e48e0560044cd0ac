package policy

// ToApprovers is the Channel of a gate whose card goes to each approver's DM, and to no channel.
const ToApprovers = "@approvers"
