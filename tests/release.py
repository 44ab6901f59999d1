"""What a program can rely on, described so that a later adpu can be compared with a release."""

import inspect

import nibabel
import numpy as np
import typer
from nilearn.datasets import load_mni152_template
from scipy.spatial.transform import Rotation

import adpu
from adpu.cli import app
from tests.cohorts import write_pictures, write_quick_config


def command_options():
    return {
        name: {
            option.opts[0]: {
                "position": place if option.param_type_name == "argument" else None,
                "is_flag": getattr(option, "is_flag", False),
                "required": option.required,
                "repeatable": option.multiple or option.nargs == -1,
                "default": str(option.default),
            }
            for place, option in enumerate(command.params)
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def signatures():
    public = (adpu.train, adpu.load_run, adpu.Run, adpu.Run.predict, adpu.Run.evaluate)
    return {
        function.__qualname__: {
            one.name: {
                "position": None if one.kind is one.KEYWORD_ONLY else place,
                "required": one.default is one.empty,
                "default": repr(one.default),
            }
            for place, one in enumerate(inspect.signature(function).parameters.values())
        }
        for function in (*public, adpu.Run.export)
    }


def write_volumes(folder):
    """Ten copies of the template, each with its own tilt, noise and hole."""
    folder.mkdir()
    template, generator = load_mni152_template(resolution=2), np.random.default_rng(0)
    from_middle = np.linalg.norm(np.indices(template.shape).T - (49, 58, 42), axis=-1).T
    for number in range(10):
        voxels = template.get_fdata() * generator.normal(1, 0.1, template.shape)
        voxels[from_middle < 4 + number] *= 0.2
        tilt = np.eye(4)
        tilt[:3, :3] = Rotation.from_euler("x", 15 * (number == 0), degrees=True).as_matrix()
        image = nibabel.Nifti1Image(voxels.astype(np.float32), tilt @ template.affine)
        nibabel.save(image, folder / f"sub-{number}_T1w.nii")
    (folder / "labels.csv").write_text("participant\nsub-6\nsub-7\nsub-8\nsub-9\n")


def seeded_run(folder, kind):
    """With a config of format version 1, whose defaults stay as they were."""
    config = write_quick_config(folder)
    config.write_text("format_version = 1\n" + config.read_text())
    {"pictures": write_pictures, "volumes": write_volumes}[kind](folder / kind)
    return adpu.train(folder / kind, out=folder / f"run-{kind}", config=config)
