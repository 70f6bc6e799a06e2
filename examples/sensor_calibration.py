"""Calibrate a sensor, save the calibration, load it again and turn readings into pressures.

The data are simulated: a pressure transducer whose voltage flattens towards the top of its range.
"""

import matplotlib.pyplot as plt
import numpy as np

import bayespoly as bp

rng = np.random.default_rng(4)


def measure(pressure):
    return 0.5 + 4.5 * np.tanh(pressure / 450) + rng.normal(0, 0.02, np.shape(pressure))


standards = np.repeat(np.linspace(0, 500, 11), 3)
fit = bp.fit(standards, measure(standards))
fit.save("sensor_calibration.json")
print(fit.summary())
print(f"\nProbability that the voltage rises throughout: {fit.probability_monotone():.3f}")

# Later, and elsewhere: the file is all that is needed.
calibration = bp.load("sensor_calibration.json")
truths = np.array([62.0, 240.0, 455.0, 700.0])
readings = measure(truths)
pressures = calibration.inverse(readings)
for truth, reading, pressure in zip(truths, readings, pressures, strict=True):
    if pressure.out_of_range:
        answer = "out of range"
    else:
        lower, upper = pressure.interval()
        answer = f"{pressure.median():.1f} kPa, 95% interval {lower:.1f} to {upper:.1f}"
        answer += ", extrapolated" if pressure.extrapolated else ""
    print(f"{reading:.3f} V: {answer} (truly {truth:.0f})")

repeats = measure(np.full(8, 455.0))
averaged = calibration.inverse(repeats.mean(), replicates=8)
print(f"The mean of 8 readings at 455 kPa: {averaged.median():.1f} ± {averaged.std():.1f} kPa")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
fit.plot(left)
left.set(xlabel="pressure (kPa)", ylabel="voltage (V)", title="calibration")
grid = np.linspace(425, 485, 400)
right.plot(grid, pressures[2].pdf(grid), label="one reading")
right.plot(grid, averaged.pdf(grid), label="mean of 8 readings")
right.axvline(455, color="black", linestyle=":", label="true pressure")
right.set(xlabel="pressure (kPa)", ylabel="probability density", title="behind a reading")
right.legend(fontsize="small", edgecolor="none")
figure.savefig("sensor_calibration.png", dpi=150)
