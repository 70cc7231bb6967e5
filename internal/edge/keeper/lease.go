package keeper

import (
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// lease returns the host's lease. A lease that cannot be read counts as run out, as it will for other hosts.
func (k *keeper) lease() home.Lease {
	lease, _ := files.ReadJSON[home.Lease](k.spec.LeaseFile)
	return lease
}

// leaseStop returns the stop for a tree whose lease has run out, or nil.
func (k *keeper) leaseStop() *fleet.Stop {
	if k.spec.LeaseFile == "" || k.lease().Left(k.spec.Term) > 0 {
		return nil
	}
	return &fleet.Stop{Outcome: fleet.Lost, Reason: "its host could not renew its lease"}
}

// watchLease sends the stop for a lapsed lease when it is due. A pause does not put it off.
func (k *keeper) watchLease() <-chan *fleet.Stop {
	if k.spec.LeaseFile == "" {
		return nil
	}
	lapsed := make(chan *fleet.Stop, 1)
	go func() {
		stop := k.leaseStop()
		for ; stop == nil; stop = k.leaseStop() {
			proc.SleepUntil(proc.Uptime() + k.lease().Left(k.spec.Term))
		}
		lapsed <- stop
	}()
	return lapsed
}

// grace is how long the tree gets to end by itself: the task's grace, as far as the lease allows.
func (k *keeper) grace() time.Duration {
	if k.spec.LeaseFile == "" {
		return k.spec.Grace
	}
	lease := k.lease()
	return max(min(k.spec.Grace, lease.Left(k.spec.Term)+lease.Grace), 0)
}
