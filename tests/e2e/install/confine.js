// Namespaces that stand in for a container, or for a machine with no checkout.
import { run } from '../../support/server.js';

const UNSHARE = ['unshare', '--user', '--map-root-user', '--mount'];
const probe = await run('unshare', [...UNSHARE.slice(1), '--pid', '--fork', '--mount-proc', 'true']);

export const skip = probe.code !== 0 && 'user namespaces are not allowed here';

/** A wrapper that hides these folders, and runs `program` in place of the build's `kennel`. */
export function without(folders, program) {
  const script = 'program=$1; shift; while [ "$1" != -- ]; do mount -t tmpfs none "$1"; shift; done; shift 2; '
    + 'cd /; exec "$program" "$@"';
  return [...UNSHARE, 'sh', '-ec', script, 'sh', program, ...folders, '--'];
}

/** A wrapper like `docker run --read-only --cap-drop ALL --user 1000 -v VOLUME`: the command is PID 1. */
export function container(volume) {
  const script = 'mount --bind "$0" "$0"; mount -o remount,bind,ro /; '
    + 'exec unshare --user --map-user=1000 --map-group=1000 "$@"';
  return [...UNSHARE, '--pid', '--fork', '--mount-proc', '--kill-child', 'sh', '-ec', script, volume];
}
