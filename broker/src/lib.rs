//! The kernel: gate, handles, policy, secrets, audit and supervisor.
