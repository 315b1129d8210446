package runtime

// SetHost makes a runtime take itself to be on another machine.
func (r *Runtime) SetHost(name string) { r.logs.Process = name }

// HoldLarge stands for other sessions that take or give up large records. It returns what all hold.
func (r *Runtime) HoldLarge(size int64) int64 { return r.logs.Large.Held.Add(size) }

// Scanner returns what a Supervisor finds cut turns with.
func (r *Runtime) Scanner() *scanner { return &scanner{rt: r} }

// Expirer returns what a Supervisor ends overdue waits with.
func (r *Runtime) Expirer() *expirer { return newExpirer(r) }
