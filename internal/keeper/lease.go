package keeper

import (
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
)

// lease returns the host's. One that cannot be read has run out: other hosts will take it so.
func (k *keeper) lease() home.Lease {
	lease, _ := files.ReadJSON[home.Lease](k.spec.LeaseFile)
	return lease
}

// lapse returns the stop for a tree whose lease has run out, or nil.
func (k *keeper) lapse() *fleet.Stop {
	if k.spec.LeaseFile == "" || k.lease().Left(k.spec.Term) > 0 {
		return nil
	}
	return &fleet.Stop{Outcome: fleet.Lost, Reason: "its host could not renew its lease"}
}

// watchLease sends that stop when it is due. A pause does not put it off.
func (k *keeper) watchLease() <-chan *fleet.Stop {
	if k.spec.LeaseFile == "" {
		return nil
	}
	lapsed := make(chan *fleet.Stop, 1)
	go func() {
		stop := k.lapse()
		for ; stop == nil; stop = k.lapse() {
			proc.SleepUntil(proc.Uptime() + k.lease().Left(k.spec.Term))
		}
		lapsed <- stop
	}()
	return lapsed
}

// grace is the task's, as far as the lease allows.
func (k *keeper) grace() time.Duration {
	if k.spec.LeaseFile == "" {
		return k.spec.Grace
	}
	lease := k.lease()
	return max(min(k.spec.Grace, lease.Left(k.spec.Term)+lease.Grace), 0)
}
