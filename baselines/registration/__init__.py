"""Methods that say where a moving image shows each pixel of a fixed one. They see the two images and nothing else.

A method is `function(fixed, moving)`, of (height, width, 3) RGB bytes. It returns any form that `as_warp` takes.
"""

IDENTITY = "identity"

METHODS = {
    IDENTITY: "baselines.registration.warps:identity",
    "homography": "baselines.registration.homography:homography",
    "dense": "baselines.registration.dense:dense",
}
